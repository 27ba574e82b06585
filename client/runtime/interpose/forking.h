/* What happens around fork. */
#pragma once

/* `begin_child` starts the profiling of a child that can have its own. */
void forking_watch(void (*begin_child)(void));
void forking_resolve(void);
