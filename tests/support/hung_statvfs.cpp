// With LD_PRELOAD, statvfs() hangs as on a dead NFS mount, once the file that HANG_STATVFS names exists. It removes
// that file, to show that it hangs.
#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>

extern "C" int statvfs(const char* path, void* result) {
  static std::atomic<bool> is_dead = false;
  if (const char* trigger = std::getenv("HANG_STATVFS"); trigger != nullptr && ::unlink(trigger) == 0) is_dead = true;
  while (is_dead) ::pause();
  return reinterpret_cast<int (*)(const char*, void*)>(::dlsym(RTLD_NEXT, "statvfs"))(path, result);
}
