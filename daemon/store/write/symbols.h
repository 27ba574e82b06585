/* Writes the rows of modules, locations and frames, for local senders, hosts and the symbolizer. */
#pragma once

#include "daemon/store/db/db.h"
#include "proto/model/frame.h"

/* Finds or inserts the module's row. A path or code address that the row lacks is filled in. */
int64_t symbols_module_row(struct db *db, const struct module_info *module);

/* Finds or inserts a location. A new one waits for the symbolizer, and sets `*added`. */
int64_t symbols_location_row(struct db *db, int64_t module, uint64_t address, bool *added);

/*
 * Stores the frames that a host has found, if they come from a better source than the stored ones.
 */
void symbols_take_from_host(struct db *db, int64_t location, const struct symbols *symbols,
			    bool is_system);

/*
 * Stores the symbolizer's answer for a location, unless the stored frames come from a better
 * source. Retention may have given the row to another location during the lookup, hence its module
 * and address.
 */
void symbols_take_from_lookup(struct db *db, int64_t location, int64_t module, int64_t address,
			      const struct symbols *symbols, uint64_t function_start);

/* Stores where a location's unnamed function starts, unless `start` is 0. */
void symbols_note_function_start(struct db *db, int64_t location, uint64_t start);

/*
 * Stores what the symbolizer has learnt of a module, and the build id of a debug file that it
 * lacks, or "". False if the row is no longer that module's.
 */
bool symbols_describe_module(struct db *db, int64_t row, const struct module_info *module,
			     const char *lacks);

/*
 * A file has arrived for a build id, so its locations wait again. An UNKNOWN uid means all users.
 */
void symbols_look_up_again(struct db *db, const char *build_id, int64_t uid, const char *path);

/* A file has arrived that any module may need, so all locations without debug information wait. */
void symbols_look_up_incomplete(struct db *db);

/*
 * These debuginfod servers have been asked for what a build lacks, and are left alone until then.
 */
void symbols_note_request(struct db *db, const char *build_id, int64_t servers, int64_t again_ms);

/*
 * The module's locations that already have debug information stop waiting, and keep their frames.
 */
void symbols_keep_debug_frames(struct db *db, int64_t module);
