// Linked into every program of a sanitized build. A shim has no environment and no standard error, and a fault in a
// daemon's last moments fails no test, so every report goes to a file.

// NOLINTBEGIN(readability-identifier-naming): the sanitizers look for these names.
extern "C" const char* __asan_default_options() { return "log_path='" PODKEEPER_REPORTS "/address'"; }
extern "C" const char* __ubsan_default_options() {
  return "print_stacktrace=1:log_path='" PODKEEPER_REPORTS "/undefined'";
}
// NOLINTEND(readability-identifier-naming)
