// What the tests of port-forward, attach and the Python client share.
#pragma once

#include <regex>

#include "tests/cluster/network_fixture.h"

namespace podkeeper::testing {

inline Path python_program() { return build_dir() / "clients/python"; }
inline constexpr const char* kLacksPython = "needs Kubernetes' Python client; see ./dev test";

inline PodBuilder python_pod(const std::string& name, const std::string& script) {
  return PodBuilder{name, {std::filesystem::canonical(python_program()), "-uc", script}}.grace(1s);
}

// It listens on its loopback only, and then prints "listening". Port 7000 echoes, 7001 answers with the count of bytes
// once they have ended, 7002 sends without end, 7003 resets after one byte, and 7004 reads nothing.
inline PodBuilder loopback_server(const std::string& name) {
  return python_pod(name, R"(
import socket, struct, threading
def echo(peer):
    while data := peer.recv(65536): peer.sendall(data)
def count(peer): peer.sendall(b'%d' % sum(map(len, iter(lambda: peer.recv(65536), b''))))
def flood(peer):
    while True: peer.sendall(bytes(65536))
def reset(peer):
    peer.recv(1)
    peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack('ii', 1, 0))
def deaf(peer): threading.Event().wait()
def serve(peer, job):
    try: job(peer)
    except OSError: pass
    peer.close()
def accept(listener, job):
    while True: threading.Thread(target=serve, args=(listener.accept()[0], job)).start()
for port, job in enumerate([echo, count, flood, reset, deaf], 7000):
    threading.Thread(target=accept, args=(socket.create_server(('127.0.0.1', port), backlog=512), job)).start()
print('listening')
threading.Event().wait()
)")
      .with("ports", "[{name: echo, containerPort: 7000}]");
}

// Runs the script, which must succeed, and returns its output. `core` is the Python client's CoreV1Api.
inline std::string run_python_client(const Path& kubeconfig, const std::string& script) {
  const Finished finished = run({python_program(), "-uc", R"(
import sys
from kubernetes import client, config, watch
from kubernetes.stream import portforward, stream, ws_client
config.load_kube_config(sys.argv[1])
core = client.CoreV1Api()
def execute(pod, script, **more):
    return stream(core.connect_get_namespaced_pod_exec, pod, 'default', command=['sh', '-c', script], stdout=True,
                  stderr=True, _preload_content=False, **more)
def websocket(path, protocol):
    settings = core.api_client.configuration
    url = settings.host.replace('https', 'wss') + '/api/v1/namespaces/default/pods/' + path
    return ws_client.create_websocket(settings, url, {'sec-websocket-protocol': protocol})
def messages(path, protocol):
    link = websocket(path, protocol)
    return [data for code, data in iter(lambda: link.recv_data(), (8, b'\x03\xe8'))]
def refusal(path, protocol):
    try: websocket(path, protocol)
    except Exception as error: return str(error)
)" + script,
                                 kubeconfig});
  if (finished.code != 0) throw std::runtime_error{"Python failed: " + finished.out + finished.err};
  return finished.out;
}

// The local port that `kubectl port-forward` or `podkeeper port-forward` has chosen for a port of the pod.
inline std::string await_local_port(Process& forwarder, int remote) {
  const std::regex line{"Forwarding from 127.0.0.1:([0-9]+) -> " + std::to_string(remote) + "\n"};
  std::string output;
  std::smatch found;
  await("a local port", [&] {
    if (forwarder.has_exited()) throw std::runtime_error{"port-forward has exited: " + forwarder.err()};
    output = forwarder.out();
    return std::regex_search(output, found, line);
  });
  return found.str(1);
}

// The children of a node's agent that serve a call.
inline std::vector<std::string> call_helpers_of(RealNode& node) {
  const Finished found = run({"pgrep", "-P", std::to_string(node.agent().pid()), "-f", "answer-call"});
  const auto pids = words(found.out);
  return {pids.begin(), pids.end()};
}

// Sends the text, half-closes, and returns all of the answer.
inline std::string exchange_with(const std::string& port, const std::string& text) {
  const UniqueFd socket = must(connect_to("127.0.0.1", std::stoi(port), SOCK_STREAM));
  must(write_all(socket.get(), "the port", text));
  ::shutdown(socket.get(), SHUT_WR);
  return must(read_all(socket.get(), "the port"));
}

}  // namespace podkeeper::testing
