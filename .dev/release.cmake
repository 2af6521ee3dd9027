# Read into the build of an earlier release. Most of its compile time would go on the same headers, file after file.
function(precompile_release_headers)
  foreach(name manifests images network api coordinator agent cli)
    target_precompile_headers(podkeeper_${name} PRIVATE <algorithm> <chrono> <deque> <filesystem> <functional> <map>
      <memory> <ranges> <set> <unordered_map> <variant> <boost/json.hpp> <fmt/core.h>)
  endforeach()
endfunction()
cmake_language(DEFER CALL precompile_release_headers)
