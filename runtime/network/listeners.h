#pragma once

namespace podkeeper::runtime {

// Whether a program takes IPv4 connections or datagrams on this port, at an address of the host other than loopback.
// True also if the kernel will not say. It blocks.
bool has_listener(int protocol, int port);

}  // namespace podkeeper::runtime
