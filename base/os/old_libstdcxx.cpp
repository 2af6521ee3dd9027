// Two functions that GCC 12's headers call, and that GCC 11's libstdc++ does not have in that version. With these
// definitions the programs also load on systems that have the older library, such as RHEL 9. They are weak, so that a
// static link can still take in the library's own.
#include <pthread.h>

#include <condition_variable>
#include <cstdio>
#include <cstdlib>

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
namespace std {

[[gnu::weak]] void __glibcxx_assert_fail(const char* file, int line, const char* function,
                                         const char* condition) noexcept {
  std::fprintf(stderr, "%s:%d: %s: Assertion '%s' failed.\n", file, line, function, condition);
  std::abort();
}

[[gnu::weak]] void condition_variable::wait(unique_lock<mutex>& lock) {
  ::pthread_cond_wait(native_handle(), lock.mutex()->native_handle());
}

}  // namespace std
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
