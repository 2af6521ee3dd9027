// The one function that GCC 12's libstdc++ calls and glibc 2.34 lacks. With it, a program that has libstdc++ linked in
// also loads on systems such as RHEL 9.
#include <unistd.h>

#include <cstdint>
#include <cstdlib>

extern "C" std::uint32_t arc4random() noexcept {
  std::uint32_t bits = 0;
  if (::getentropy(&bits, sizeof bits) != 0) std::abort();
  return bits;
}
