// Preloaded into redis-server, this moves its wall clock by the nanoseconds
// in the file that CLOCK_OFFSET_FILE names.
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <time.h>

static const volatile int64_t *offset;

__attribute__((constructor)) static void map_offset(void) {
  int file = open(getenv("CLOCK_OFFSET_FILE"), O_RDONLY);
  void *mapped = mmap(NULL, sizeof *offset, PROT_READ, MAP_SHARED, file, 0);
  if (mapped == MAP_FAILED) abort();
  offset = mapped;
}

int gettimeofday(struct timeval *restrict out, void *restrict zone) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  int64_t ns = now.tv_sec * 1000000000LL + now.tv_nsec + (offset ? *offset : 0);
  out->tv_sec = ns / 1000000000;
  out->tv_usec = ns % 1000000000 / 1000;
  return 0;
}
