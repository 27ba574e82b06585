#include "daemon/query/engine/wrappers.h"

#include <fnmatch.h>
#include <stdlib.h>

#define MATCHES(globs) frame_globs_match(globs, COUNT_OF(globs), frame, &wrappers->scratch)

/* docs/sites.md describes these lists. */
/* clang-format off */
static const char *const allocators[] = {
	/* C, and the usual names for malloc with a check */
	"[xz]malloc", "[xz]calloc", "[xz]realloc", "[xz]strdup", "xstrndup", "xmemdup*", "xmallocz*",
	"xzalloc", "xnmalloc", "x*nrealloc", "xreallocarray", "do_xmalloc*", "sh_x*alloc",
	"strdup", "strndup", "__strdup", "__strndup", "__GI___strdup", "__GI___strndup",
	"reallocarray", "__GI___libc_reallocarray", "__libc_reallocarray",
	/* C++ and Rust */
	"operator new*", "__rust_*alloc*", "__rustc::__r*alloc*", "__rdl_*", "__rg_*",
	"<* as core::alloc::*Alloc*>::*",
	/* GLib, OpenSSL, libevent, FFmpeg */
	"g_malloc*", "g_realloc*", "g_try_*alloc*", "g_slice_alloc*", "g_strdup", "g_strndup",
	"g_memdup*", "CRYPTO_*alloc", "event_mm_*", "av_malloc*", "av_calloc", "av_realloc*",
	/* Redis, jq, nginx */
	"z[mc]alloc_*", "zrealloc_*", "ztry*alloc*", "jv_mem_*", "ngx_alloc", "ngx_calloc",
	"ngx_memalign", "ngx_palloc*", "ngx_p[cn]alloc", "ngx_pmemalign",
	/* SQLite */
	"sqlite3_malloc*", "sqlite3_realloc*", "sqlite3Mem*alloc", "sqlite3Malloc*", "sqlite3Realloc",
	"sqlite3DbMalloc*", "sqlite3DbRealloc*", "dbMallocRawFinish", "dbReallocFinish",
	"mallocWithAlarm",
	/* PostgreSQL */
	"AllocSetAlloc*", "AllocSetRealloc", "MemoryContextAlloc*", "palloc*", "repalloc*",
	/* Python, Perl, Ruby, Lua */
	"PyMem_*alloc", "_PyMem_*alloc", "PyObject_*alloc", "_PyObject_*alloc", "Perl_safesys*alloc",
	"ruby_x*alloc*", "objspace_x*alloc*", "l_alloc", "luaM_*",
	/* LLVM, Qt, Eigen, Folly */
	"llvm::allocate_buffer", "llvm::safe_*alloc", "llvm::MallocAllocator::Allocate",
	"llvm::AllocatorBase::Allocate", "llvm::BumpPtrAllocatorImpl::*", "llvm::SmallVectorBase::*",
	"llvm::SmallVectorTemplateBase::*row*",
	"QArrayData::*allocate*", "Eigen::internal::*aligned_*", "folly::checked*alloc",
};

static const char *const library_places[] = {
	"file:*/include/c++/*", "file:*/include/*/c++/*", "file:*/libstdc++-v3/*", "file:*/libcxx/*",
	"file:*/libcxxabi/*", "module:libstdc++.so*", "module:libc++.so*", "module:libc++abi.so*",
	"file:/rustc/*", "file:/rust/deps/*", "file:/usr/src/rustc-*", "file:*library/core/src/*",
	"file:*library/alloc/src/*", "file:*library/std/src/*", "file:*/hashbrown-[0-9]*/src/*",
	"file:*vendor/hashbrown/src/*", "module:libstd-*.so",
};

static const char *const library_names[] = {
	"std::*", "__gnu_cxx::*", "alloc::*", "<alloc::*", "__rust_*",
};

/* A C++ program may have a namespace `core` of its own. */
static const char *const rust_library_names[] = {
	"core::*", "<core::*", "<std::*", "hashbrown::*", "<hashbrown::*", "<? as alloc::*",
	"<? as core::*", "<? as std::*", "<&* as core::*", "<str as *", "<\\[*\\] as *",
	"<[iu][0-9]* as alloc::*",
};
/* clang-format on */

static bool ends_with(const char *start, const char *end, const char *word)
{
	return (size_t)(end - start) >= strlen(word) &&
	       memcmp(end - strlen(word), word, strlen(word)) == 0;
}

/* Commas and blanks separate globs, but not inside brackets or "operator new". */
static char *end_of_glob(char *glob)
{
	char *at = glob;

	for (size_t depth = 0; *at; at++) {
		if (*at == '(' || *at == '<')
			depth++;
		else if (depth && (*at == ')' || *at == '>'))
			depth--;
		else if (!depth && strchr(", \t", *at) && !ends_with(glob, at, "operator"))
			break;
	}
	return at;
}

bool wrappers_init(struct wrappers *wrappers, const char *setting)
{
	*wrappers = (struct wrappers){.list = strdup(setting ? setting : "")};
	for (char *glob = wrappers->list, *end; glob && *glob; glob = end) {
		end = end_of_glob(glob);
		if (end > glob)
			buf_put(&wrappers->own, &glob, sizeof glob);
		if (*end)
			*end++ = '\0';
	}
	return wrappers->list && !wrappers->own.failed;
}

void wrappers_free(struct wrappers *wrappers)
{
	free(wrappers->list);
	buf_free(&wrappers->own);
	buf_free(&wrappers->scratch);
}

/* Rust's older mangling is C++'s with a hash of 16 digits at the end. */
static bool is_mangled_by_rust(const char *name)
{
	return name &&
	       (strncmp(name, "_R", 2) == 0 || fnmatch("_ZN*17h????????????????E*", name, 0) == 0);
}

enum wrapper wrappers_judge(struct wrappers *wrappers, const struct frame_names *frame,
			    const char *linkage_name)
{
	if (MATCHES(allocators) ||
	    frame_globs_match(BUF_ITEMS(&wrappers->own, const char *),
			      BUF_COUNT(&wrappers->own, const char *), frame, &wrappers->scratch))
		return WRAPPER_ALLOCATOR;
	if (MATCHES(library_places))
		return WRAPPER_LIBRARY;
	/* "<alloc::vec::Vec<T> as app::Trait>::method" is the user's, which only its file tells. */
	if (frame->file && fnmatch("*.rs", frame->file, 0) == 0)
		return WRAPPER_NONE;
	return MATCHES(library_names) ||
			       (is_mangled_by_rust(linkage_name) && MATCHES(rust_library_names))
		       ? WRAPPER_LIBRARY
		       : WRAPPER_NONE;
}
