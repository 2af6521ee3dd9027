#include "runtime/shim/device_filter.h"

#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstddef>
#include <vector>

#include "base/os/unique_fd.h"

namespace podkeeper::runtime {
namespace {

struct Device {
  int major;
  int minor;
};

constexpr int kAny = -1;
// null, zero, full, random, urandom, tty, ptmx, the terminals that come from that, and net/tun, which
// makes a network device only for a process that has NET_ADMIN. runc allows the same.
constexpr std::array<Device, 9> kHarmless{
    {{1, 3}, {1, 5}, {1, 7}, {1, 8}, {1, 9}, {5, 0}, {5, 2}, {136, kAny}, {10, 200}}};

enum Register : std::uint8_t { kVerdict, kRequest, kAccess, kMajor, kMinor };

std::vector<bpf_insn> filter() {
  std::vector<bpf_insn> program;
  const auto load = [&](Register target, std::int16_t offset) {
    program.push_back({BPF_LDX | BPF_MEM | BPF_W, target, kRequest, offset, 0});
  };
  const auto skip_if = [&](std::uint8_t test, Register subject, int value, std::int16_t count) {
    program.push_back({static_cast<std::uint8_t>(BPF_JMP | test), subject, 0, count, value});
  };
  // Two instructions.
  const auto answer = [&](bool is_allowed) {
    program.push_back({BPF_ALU64 | BPF_MOV, kVerdict, 0, 0, is_allowed ? 1 : 0});
    program.push_back({BPF_JMP | BPF_EXIT, 0, 0, 0, 0});
  };
  load(kAccess, offsetof(bpf_cgroup_dev_ctx, access_type));
  load(kMajor, offsetof(bpf_cgroup_dev_ctx, major));
  load(kMinor, offsetof(bpf_cgroup_dev_ctx, minor));
  skip_if(BPF_JSET, kAccess, (BPF_DEVCG_ACC_READ | BPF_DEVCG_ACC_WRITE) << 16U, 2);
  answer(true);
  skip_if(BPF_JSET, kAccess, BPF_DEVCG_DEV_CHAR, 2);
  answer(false);
  for (const Device& device : kHarmless) {
    skip_if(BPF_JNE, kMajor, device.major, device.minor == kAny ? 2 : 3);
    if (device.minor != kAny) skip_if(BPF_JNE, kMinor, device.minor, 2);
    answer(true);
  }
  answer(false);
  return program;
}

}  // namespace

Result<void> restrict_devices(int cgroup) {
  const std::vector<bpf_insn> instructions = filter();
  bpf_attr load;
  std::memset(&load, 0, sizeof load);
  load.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
  load.insn_cnt = instructions.size();
  load.insns = reinterpret_cast<std::uintptr_t>(instructions.data());
  load.license = reinterpret_cast<std::uintptr_t>("");
  const UniqueFd program{static_cast<int>(::syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof load))};

  bpf_attr attach;
  std::memset(&attach, 0, sizeof attach);
  attach.target_fd = cgroup;
  attach.attach_bpf_fd = program.get();
  attach.attach_type = BPF_CGROUP_DEVICE;
  attach.attach_flags = BPF_F_ALLOW_MULTI;
  if (!program || ::syscall(SYS_bpf, BPF_PROG_ATTACH, &attach, sizeof attach) != 0)
    return os_error("keep the host's devices from", "the container");
  return {};
}

}  // namespace podkeeper::runtime
