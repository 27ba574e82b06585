/*
 * A list that the linker puts together, so that a command, a route or a format is declared whole in
 * its own file. The order of the entries is not defined.
 */
#pragma once

#define REGISTRY(list, type) \
	extern __attribute__((weak)) const type *const __start_##list[], *const __stop_##list[]

/* Defines the object `name`, whose initializer follows, and adds it to the list. */
#define REGISTERED(list, type, name)                                                         \
	static const type name;                                                              \
	static const type *const name##_entry __attribute__((used, section(#list))) = &name; \
	static const type name

#define REGISTRY_FOREACH(list, type, each)                                                         \
	for (const type *const *at_ = __start_##list, *each; at_ < __stop_##list && (each = *at_); \
	     at_++)
