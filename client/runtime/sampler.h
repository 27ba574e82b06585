/*
 * Sampling by bytes. Each thread counts bytes down from a random, exponentially distributed
 * distance, so a block of charge z is picked with p = 1 - exp(-z / mean) whatever came before it.
 */
#pragma once

#include "proto/util/base.h"

/* Sizes past this fail in any allocator, and would overflow the countdown. */
#define SAMPLER_MAX_CHARGE ((uint64_t)1 << 60)

/* One more than the size, so that empty blocks are seen too. */
static inline int64_t sampler_charge(size_t size)
{
	return (int64_t)(size % SAMPLER_MAX_CHARGE) + 1;
}

/* A block is picked when its charge takes the countdown below 0. */
int64_t sampler_distance(uint64_t *random, int64_t mean);

/* 1 / p, rounded at random so that the rounding adds no bias. */
uint32_t sampler_weight(uint64_t *random, int64_t mean, int64_t charge);
