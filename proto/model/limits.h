/* The bounds on what a sender may describe. Every protocol and file format keeps to them. */
#pragma once

#define WIRE_PROCESS_ID_SIZE 16
#define WIRE_MAX_DEPTH 256
#define WIRE_MAX_MODULES 4096
#define WIRE_MAX_LABELS 32
#define WIRE_MAX_NAME 255
#define WIRE_MAX_PATH 4095
#define WIRE_MAX_BUILD_ID 64
#define WIRE_MAX_SCHEMA 128
