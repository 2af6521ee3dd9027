// The command line: what each command takes, and its help.
#include "cli/command_parser.h"
#include "cli/hidden_arguments.h"

namespace podkeeper::cli {
namespace {

class CommandLine : public CommandParser {
 public:
  CommandLine() {
    add_daemons();
    add_queries();
    add_top();
    add_exec();
    add_port_forward();
    add_changes();
    add_access();
    add_credentials();
    add_backups();
    add_images();
    add_checks();
    add_shutdown();
    add_reboot();
    add_volumes();
  }

 private:
  void add_node_flags(CLI::App& command) {
    option(command, "--node-name", "NAME", arguments_.node_name,
           "This node's name [the saved name, else the host name]");
    option(command, "--cgroup-root", "PATH", arguments_.cgroup_root,
           "The cgroup to put pods under [the setting cgroupRoot]");
  }

  void add_etcd_flag(CLI::App& command) {
    option(command, "--etcd", "URL,...", arguments_.etcd,
           "The etcd members that store the cluster [the setting etcd, else SQLite]");
  }

  void add_daemons() {
    CLI::App& run =
        add(app_, "run", run_in_foreground, "Run a directory of manifests in the foreground; Ctrl-C shuts down",
            "run --state-dir ./state ./manifests");
    run.add_option("DIR", arguments_.manifests, "The directory to watch")->required();
    add_node_flags(run);

    CLI::App& agent = add(app_, "agent", run_service, "Run the node's daemon; pods keep running when it exits",
                          "agent --manifests /srv/manifests");
    option(agent, "--manifests", "DIR", arguments_.manifests, "The directory to watch [/etc/podkeeper/manifests]");
    option(agent, "--join", "TOKEN", arguments_.join_token, "Join a cluster with this token [the setting join]");
    add_node_flags(agent);

    CLI::App& coordinator = add(app_, "coordinator", run_coordinator, "Run the API, the controllers and the scheduler",
                                "coordinator --listen 0.0.0.0:7443");
    option(coordinator, "--listen", "HOST:PORT", arguments_.listen,
           "The address to serve kubectl and nodes on [the setting listen, 127.0.0.1:7443]");
    add_etcd_flag(coordinator);
    coordinator.add_flag("--child", arguments_.is_child)->group("");
    add(app_, "answer-call", answer_call, "Serve a call of the coordinator on standard input", "answer-call").group("");

    add(app_, "volume-task", volume_task, "Carry out the task on standard input", "volume-task").group("");
    add(app_, "volume-stream", volume_stream, "Connect rsync to another node", "volume-stream")
        .group("")
        ->add_flag("--preface-only", arguments_.is_preface_only);
    add(app_, "hold-pods", hold_pods, "The main process of podkeeper-pods.service", "hold-pods").group("");
    add_node_flags(
        *add(app_, "stop-pods", stop_pods, "Stop the pods that an agent left running", "stop-pods").group(""));
    add(app_, "http-hook", http_hook, "Make the request of an httpGet hook", "http-hook").group("");
    add(app_, "pull-for-agent", pull_for_agent, "Pull the image on standard input", "pull-for-agent").group("");
  }

  void add_namespace_flag(CLI::App& command) {
    option(command, "-n,--namespace", "NAME", arguments_.ns, "The namespace [default]")
        ->each([this](const std::string& /*name*/) { arguments_.has_namespace = true; });
  }

  void add_selection(CLI::App& command) {
    command.add_option("WHAT", arguments_.operands, "KIND [NAME...], or KIND/NAME")->required();
    add_namespace_flag(command);
    command.add_flag("-A,--all-namespaces", arguments_.all_namespaces, "Look in every namespace");
    option(command, "-l,--selector", "LABELS", arguments_.selector, "Select by labels, such as app=web");
  }

  void add_output_flag(CLI::App& command, const std::vector<std::string>& formats) {
    command.add_option("-o,--output", arguments_.output, "The output format")
        ->type_name(join(formats, "|"))
        ->check(CLI::IsMember(formats));
  }

  void add_queries() {
    CLI::App& list = add(app_, "get", get, "List pods or other objects, and manifest errors", "get pods -o wide");
    add_selection(list);
    add_output_flag(list, {"wide", "json", "yaml", "name"});
    list.add_flag("-w,--watch", arguments_.watch, "Keep printing changes");
    list.add_flag("--no-headers", arguments_.no_headers, "Leave out the column names");

    add_selection(add(app_, "describe", describe, "Show an object's state and events, even for a removed pod",
                      "describe pod web"));

    CLI::App& log = add(app_, "logs", logs, "Print a container's output", "logs -f web");
    log.add_option("POD", arguments_.operands, "A pod, or a workload or Service such as deploy/web")
        ->required()
        ->expected(1, 2)
        ->option_text("POD [CONTAINER]");
    add_namespace_flag(log);
    option(log, "-c,--container", "NAME", arguments_.container, "The container [the first]");
    log.add_flag("-f,--follow", arguments_.follow, "Keep printing until the container exits");
    log.add_flag("-p,--previous", arguments_.previous, "Print the run before the last restart");
    log.add_flag("--timestamps", arguments_.timestamps, "Start each line with its time");
    option(log, "--tail", "N", arguments_.tail, "Print only the last N lines");
  }

  void add_top() {
    CLI::App& command = add(app_, "top", top, "Show the processor and memory use of nodes or pods", "top pods -A");
    add_selection(command);
    command.get_option("WHAT")->description("nodes [NAME], or pods [NAME]");
    command.add_flag("--containers", arguments_.containers, "Give each container of a pod its own row");
    option(command, "--sort-by", "cpu|memory", arguments_.sort_by, "Put the largest first")
        ->check(CLI::IsMember({"cpu", "memory"}));
    command.add_flag("--no-headers", arguments_.no_headers, "Leave out the column names");
  }

  void add_exec() {
    CLI::App& command = add(app_, "exec", exec, "Run a command in a container", "exec -it web -- sh");
    command.add_option("POD", arguments_.operands, "A pod, or a workload or Service such as deploy/web")
        ->required()
        ->option_text("POD -- COMMAND...");
    add_namespace_flag(command);
    option(command, "-c,--container", "NAME", arguments_.container, "The container [the first]");
    command.add_flag("-i,--stdin", arguments_.input, "Pass standard input to the command");
    command.add_flag("-t,--tty", arguments_.terminal, "Give the command a terminal");
  }

  void add_port_forward() {
    CLI::App& command =
        add(app_, "port-forward", port_forward, "Forward local ports to a pod", "port-forward svc/web 8080:80");
    command.add_option("POD", arguments_.operands, "A pod, or a workload or Service such as deploy/web")
        ->required()
        ->option_text("POD [LOCAL:]REMOTE...");
    add_namespace_flag(command);
    option(command, "--address", "ADDRESS,...", arguments_.address, "Where to listen [localhost]");
  }

  void add_recursive_flag(CLI::App& command) {
    command.add_flag("-R,--recursive", arguments_.recursive, "Read a directory's subfolders too");
  }

  CLI::Option* add_file_flag(CLI::App& command) {
    add_recursive_flag(command);
    return option(command, "-f,--filename", "FILE", arguments_.files, "A file, a directory, or - for standard input");
  }

  void add_changes() {
    CLI::App& applying = add(app_, "apply", apply, "Create or update objects from manifests", "apply -f web.yaml");
    add_file_flag(applying)->required();
    add_namespace_flag(applying);

    CLI::App& deleting = add(app_, "delete", remove, "Delete objects from the cluster", "delete deployment web");
    add_selection(deleting);
    add_file_flag(deleting)->excludes(deleting.get_option("WHAT")->required(false))->excludes("--selector");
    option(deleting, "--grace-period", "N", arguments_.grace, "Seconds that a pod gets to stop [from its spec]");
    deleting.add_flag("--force", arguments_.force, "Delete a pod without waiting for it to stop");
    deleting.add_flag("--wait", arguments_.wait, "With =false, return before the objects are gone");
    option(deleting, "--cascade", "background|foreground|orphan", arguments_.cascade,
           "How to delete dependents [background]")
        ->check(CLI::IsMember({"background", "foreground", "orphan"}));

    CLI::App& scaling = add(app_, "scale", scale, "Set the number of replicas", "scale deployment/web --replicas 3");
    add_selection(scaling);
    option(scaling, "--replicas", "N", arguments_.replicas, "The new number")->required();
  }

  void add_access() {
    CLI::App& joining = add(app_, "token", token, "Print a token for joining this cluster", "token --ttl 1h");
    option(joining, "--ttl", "DURATION", arguments_.lifetime, "How long the token is valid [24h]");
    CLI::App& access = add(app_, "kubeconfig", kubeconfig, "Print a kubeconfig for a user, or an administrator's",
                           "kubeconfig --user ada --role view | install -m 600 /dev/stdin ada.conf");
    CLI::Option* user = option(access, "--user", "NAME", arguments_.user, "Whom it is for [admin]");
    CLI::Option* role = option(access, "--role", "view|edit|admin|cluster-admin", arguments_.role, "What they may do");
    user->needs(role->needs(user));
    option(access, "-n,--namespace", "NAME", arguments_.ns, "Where they have the role [in every namespace]")
        ->needs(role)
        ->each([this](const std::string& /*name*/) { arguments_.has_namespace = true; });
    option(access, "--ttl", "DURATION", arguments_.lifetime, "How long the kubeconfig is valid [a year]");
    for (CLI::App* command : {&joining, &access})
      option(*command, "--address", "HOST:PORT", arguments_.address,
             "The address that clients will use [the coordinator's]");
  }

  void add_credentials() {
    CLI::App& group =
        add(app_, "credentials", nullptr, "List or revoke kubeconfigs and join tokens", "credentials list");
    add_output_flag(add(group, "list", list_credentials, "List those that still work", "credentials list"),
                    {"json", "yaml"});
    add(group, "revoke", revoke_credentials, "End credentials, and their open sessions", "credentials revoke ada")
        .add_option("NAME", arguments_.operands, "A user, or the id of one kubeconfig or join token")
        ->required()
        ->expected(1);
  }

  void add_backups() {
    CLI::App& saving = add(app_, "backup", backup, "Save all objects and the cluster's CA, but no volume data",
                           "backup /root/cluster.backup");
    CLI::App& restoring = add(app_, "restore", restore, "Load a backup into an empty store; stop the coordinator first",
                              "restore /root/cluster.backup");
    for (CLI::App* command : {&saving, &restoring}) {
      command->add_option("FILE", arguments_.operands, "The backup")->required()->expected(1);
      add_etcd_flag(*command);
    }
  }

  void add_images() {
    CLI::App& image = add(app_, "image", nullptr, "Pull, import, list or remove this node's images", "image list");
    add(image, "pull", pull_images, "Fetch images from their registries", "image pull nginx:1.27")
        .add_option("IMAGE", arguments_.operands, "A name, with a tag or a digest")
        ->required();
    CLI::App& importing = add(image, "import", import_images, "Load images from archives", "image import app.tar");
    importing.add_option("FILE", arguments_.operands, "A `docker save` or OCI archive, or - for standard input")
        ->required();
    option(importing, "--name", "IMAGE", arguments_.image_name, "The image's name [from the archive]");
    add_output_flag(add(image, "list", list_images, "List this node's images", "image list"), {"json", "yaml"});
    add(image, "remove", remove_images, "Remove unused images", "image remove nginx:1.27")
        .add_option("IMAGE", arguments_.operands, "A name or an id")
        ->required();
  }

  void add_checks() {
    add_output_flag(
        add(app_, "status", show_status, "Show what is wrong, and what each node's reboot would cost", "status"),
        {"json", "yaml"});
    CLI::App& validating = add(app_, "validate", validate, "Check manifests; needs no daemon", "validate web.yaml");
    add_recursive_flag(validating);
    validating.add_option("FILE", arguments_.operands, "Files, directories, or - for standard input")->required();
    add(app_, "doctor", doctor, "Check this host, and say how to fix each problem", "doctor");
  }

  void add_reboot() {
    CLI::App& command = add(app_, "reboot", reboot, "Reboot nodes one at a time, or follow the latest roll",
                            "reboot --all --if-needed");
    CLI::Option* nodes = command.add_option("NODE", arguments_.operands, "The nodes, in the order of their turns");
    command.add_flag("--all", arguments_.all, "Reboot every node, and this machine last")->excludes(nodes);
    command.add_flag("--if-needed", arguments_.if_needed, "Only those that have /run/reboot-required");
    command.add_flag("--move-volumes", arguments_.moves_volumes, "Move pods with local claims to other nodes too");
    command.add_flag("--allow-outage", arguments_.allows_outage, "Go ahead although a Service would be down");
    CLI::Option* dry_run = command.add_flag("--dry-run", arguments_.is_dry_run, "Only show the plan");
    option(command, "--timeout", "DURATION", arguments_.timeout, "How long a step may take [10m]");
    command.add_flag("--cancel", arguments_.cancel, "End the roll, and lift its cordons")->excludes(dry_run);
  }

  void add_volumes() {
    CLI::App& group =
        add(app_, "volume", nullptr, "List, move, back up, restore or prune claims' files", "volume list");
    const auto verb = [&](const char* name, Command command, const char* summary, const char* example) -> CLI::App& {
      CLI::App& added = add(group, name, command, summary, std::string{"volume "} + name + example);
      added.add_option("CLAIM", arguments_.operands, "NAME, or NAMESPACE/NAME");
      add_namespace_flag(added);
      return added;
    };
    add_output_flag(add(group, "list", list_volumes, "List the claims, and the copies left behind", "volume list"),
                    {"json", "yaml"});
    CLI::App& moving = verb("move", move_volume, "Move a pod's local claims to another node", " data-db-0 --to vm2");
    option(moving, "--to", "NODE", arguments_.to_node, "Where to")->required();
    CLI::App& saving = verb("backup", back_up_volumes, "Save a pod's claims in the node's backupRepository", " --all");
    saving.add_flag("--all", arguments_.all, "Every claim, and the cluster's objects")->excludes("CLAIM");
    CLI::App& listing = verb("snapshots", list_snapshots, "List the backups", " data-db-0");
    add_output_flag(listing, {"json", "yaml"});
    listing.get_option("CLAIM")->expected(0, 1);
    CLI::App& restoring = verb("restore", restore_volume, "Replace a pod's claims by a backup", " data-db-0");
    option(restoring, "--snapshot", "ID", arguments_.snapshot, "Which backup [the latest]");
    option(restoring, "--to", "NODE", arguments_.to_node, "Where to [the claim's node]");
    for (CLI::App* command : {&moving, &restoring}) command->get_option("CLAIM")->required()->expected(1);
    add(group, "prune", prune_volumes, "Delete released volumes, and the copies left behind", "volume prune")
        .add_flag("-y,--yes", arguments_.is_confirmed, "Do not ask");
    verb("cancel", cancel_volume_jobs, "End a move, a backup or a restore that is under way", " data-db-0")
        .add_flag("--all", arguments_.all, "End them all")
        ->excludes("CLAIM");
  }

  void add_shutdown() {
    CLI::App& shutdown =
        add(app_, "shutdown", nullptr, "Preview, start, cancel or review a node shutdown", "shutdown plan");
    const auto verb = [&](const char* name, Command command, const char* summary) {
      add_output_flag(add(shutdown, name, command, summary, std::string{"shutdown "} + name), {"json", "yaml"});
    };
    verb("plan", plan_shutdown, "Show the order and timing of a shutdown");
    verb("start", start_shutdown, "Stop all pods in priority order, and leave the machine on");
    verb("cancel", cancel_shutdown, "Let pods start again");
    verb("report", report_shutdown, "Show the last shutdown; needs no daemon");
  }
};

}  // namespace
}  // namespace podkeeper::cli

int main(int argc, char** argv) {
  try {
    std::vector<std::string> words = podkeeper::cli::copy_and_hide_token(argc, argv);
    std::vector<char*> pointers;
    pointers.reserve(words.size());
    for (std::string& word : words) pointers.push_back(word.data());
    return podkeeper::cli::CommandLine{}.run(argc, pointers.data());
  } catch (const std::exception& error) {
    podkeeper::cli::print_failure(error.what());
    return 1;
  }
}
