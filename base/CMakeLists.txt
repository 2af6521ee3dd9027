podkeeper_library(base
  base64.cpp channel.cpp event_loop.cpp files.cpp host.cpp inotify.cpp ipv4.cpp json.cpp log.cpp
  message_socket.cpp state_file.cpp text.cpp time.cpp unix_socket.cpp worker.cpp)
target_link_libraries(podkeeper_base PUBLIC Boost::json Threads::Threads PRIVATE spdlog::spdlog PkgConfig::libsystemd)
