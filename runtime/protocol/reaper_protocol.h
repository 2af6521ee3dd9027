// The descriptors that podkeeper-reaper inherits from the shim, through crun.
#pragma once

namespace podkeeper::runtime {

// Its own program, which is not among the container's files.
inline constexpr int kReaperProgramFd = 4;
// A file with the command, each word ended by a NUL. As arguments, they would make `pgrep -f` find the reaper.
inline constexpr int kReaperCommandFd = 5;
// A socket. The reaper sends one int: the command's exit code, or minus the errno if it could not be started. If the
// shim closes its end first, the command's process group is killed. Any byte from the shim says that the terminal has
// another size.
inline constexpr int kReaperLinkFd = 6;
// Sent in place of an errno if the standard input is a terminal, and the container's /dev gives the command none.
inline constexpr int kReaperHasNoTerminal = -4096;

// With this it inherits none of those, and is the first process of a pod's PID namespace until its input ends.
inline constexpr const char* kReaperPauseArgument = "--pause";

}  // namespace podkeeper::runtime
