/* Descriptors and files. These return -1 with errno set. Every descriptor made here is close-on-exec. */
#pragma once

#include "common/buf.h"

#include <dirent.h>
#include <sys/types.h>

#define IO_FDS_MAX 64 /* In one message. */

/* Waits for room if the descriptor does not block. */
int write_all(int fd, const void *bytes, size_t len);
/* One read, appended. Returns its length, 0 at the end. EFBIG if the buffer is full. */
ssize_t read_some(int fd, struct buf *buf);
/* Appends everything up to the end. */
int read_all(int fd, struct buf *buf);
/* Appends a regular file. Anything else is EINVAL, and a FIFO does not block. */
int read_regular(int fd, struct buf *buf);
int read_file(int dir, const char *path, struct buf *buf);
/* Has the kernel copy `most` bytes, or as many as there are. Returns how many. */
ssize_t copy_bytes(int to, int from, size_t most);

/* Like openat, but a symbolic link in any part of the path is ELOOP. */
int open_no_links(int dir, const char *path, int flags, mode_t mode);
/* read_file through open_no_links: for paths that a sandbox can write. */
int read_file_no_links(int dir, const char *path, struct buf *buf);
/* Opens a folder, following no link and making its missing parts. */
int open_made_folder(int dir, const char *path, mode_t mode);
/* Lists a folder, following no link. */
DIR *open_listing(int dir, const char *path);
/* The next entry other than "." and "..", or NULL. */
struct dirent *next_entry(DIR *listing);
void close_listing(DIR **listing);
#define AUTO_LISTING CLEANUP(close_listing)

/* Creates a file that must not exist yet. */
int create_file(int dir, const char *name, mode_t mode, const void *bytes, size_t len);
/* Puts a file in place by rename, so that readers see the old or the new one, whole. */
int replace_file(int dir, const char *name, mode_t mode, const void *bytes, size_t len);
/* The same two for a private file that a crash must not leave empty: it is on disk before it has its name. */
int create_file_durably(int dir, const char *name, const void *bytes, size_t len);
int replace_file_durably(int dir, const char *name, const void *bytes, size_t len);
/* Waits for a folder's lock, and returns the descriptor that holds it. `dir` may be O_PATH. */
int lock_folder(int dir);
/* A file that lives only in memory, positioned at its start. */
int memory_file(const char *name, const void *bytes, size_t len);

/* One message on a Unix socket, with descriptors attached. */
int send_with_fds(int socket, const void *bytes, size_t len, const int *fds, size_t count);
/* `*count` is the room in `fds`, and then how many arrived. */
ssize_t receive_with_fds(int socket, void *bytes, size_t size, int *fds, size_t *count);

int set_nonblocking(int fd);
/* Raises the limit on open files as far as it may go, and returns it. */
size_t raise_file_limit(void);
/* Fills `hex` with size - 1 random hex digits and a NUL. `size` is odd, and at most 65. */
int random_hex(char *hex, size_t size);
