#pragma once

/* Removes a directory and all that is in it, without following links. */
void directory_tree_remove(const char *path);
