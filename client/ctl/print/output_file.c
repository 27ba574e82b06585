#include "client/ctl/print/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static bool cannot_write(const struct output_file *file, struct problem *problem)
{
	bool is_output = strcmp(file->path, "-") == 0;

	problem_describe(problem, "cannot write %.400s: %s", is_output ? "the output" : file->path,
			 strerror(errno));
	if (!is_output)
		problem_hint(problem,
			     "name a file in a directory that you may write to, with room for it");
	return false;
}

bool output_file_open(struct output_file *file, struct problem *problem)
{
	struct stat status;
	int fd;

	if (strcmp(file->path, "-") == 0) {
		fd = dup(STDOUT_FILENO);
	} else if ((file->is_backup ? stat : lstat)(file->path, &status) == 0 &&
		   !S_ISREG(status.st_mode)) {
		fd = open(file->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
	} else {
		snprintf(file->temporary, sizeof file->temporary, "%s.%d.part", file->path,
			 getpid());
		fd = open(file->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
			  file->is_backup ? 0640 : 0666);
	}
	return (fd >= 0 && (file->stream = fdopen(fd, "w"))) || cannot_write(file, problem);
}

bool output_file_write(void *argument, struct slice piece, struct problem *problem)
{
	struct output_file *file = argument;

	if (!file->stream && !output_file_open(file, problem))
		return false;
	file->size += (int64_t)piece.size;
	return !piece.size || fwrite(piece.data, piece.size, 1, file->stream) == 1 ||
	       cannot_write(file, problem);
}

bool output_file_close(struct output_file *file, bool is_whole, struct problem *problem)
{
	if (!file->stream)
		return false;
	if (is_whole && (fflush(file->stream) != 0 ||
			 (file->is_backup && fsync(fileno(file->stream)) < 0 && errno != EINVAL)))
		is_whole = cannot_write(file, problem);
	if (fclose(file->stream) != 0 && is_whole)
		is_whole = cannot_write(file, problem);
	if (is_whole && file->temporary[0] && rename(file->temporary, file->path) < 0)
		is_whole = cannot_write(file, problem);
	if (!is_whole && file->temporary[0])
		unlink(file->temporary);
	return is_whole;
}
