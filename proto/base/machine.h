/* The architecture that this build is for. */
#pragma once

#include <elf.h>

#if defined __x86_64__
#define MACHINE_NAME "x86-64"
#define MACHINE_ELF EM_X86_64
#define MACHINE_LOADER "/lib64/ld-linux-x86-64.so.2"
#elif defined __aarch64__ && defined __AARCH64EL__
#define MACHINE_NAME "arm64"
#define MACHINE_ELF EM_AARCH64
#define MACHINE_LOADER "/lib/ld-linux-aarch64.so.1"
#else
#error "memprofd runs on x86-64 and arm64"
#endif
