/*
 * Sampling by bytes. Each thread counts bytes down from a random, exponentially distributed
 * distance, so a block of charge z is picked with p = 1 - exp(-z / mean) whatever came before it.
 */
#pragma once

#include "proto/base/base.h"

/* A block's charge is one more than its size, so that empty blocks are seen too. */
uint64_t sampler_distance(uint64_t *random, int64_t mean);

/* 1 / p for a block whose charge exceeded the distance, rounded at random to add no bias. */
uint32_t sampler_weight(uint64_t *random, int64_t mean, size_t size);
