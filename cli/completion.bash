# shellcheck shell=bash
# Flags are read from each command's own help, so they cannot fall behind.

# KIND. It uses the variables of its caller.
_podkeeper_names() {
  "$program" get "$1" -o name "${context[@]}" 2>/dev/null | cut -d / -f 2
}

_podkeeper() {
  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} program=${COMP_WORDS[0]}
  local index operands=() context=() choices=''
  for ((index = 1; index < COMP_CWORD; index++)); do
    case ${COMP_WORDS[index]} in
    --state-dir | -n | --namespace)
      context+=("${COMP_WORDS[@]:index:2}")
      ((++index))
      ;;
    --config | --manifests | --node-name | --cgroup-root | --tail | -o | --output | -l | --selector | -c | --container | \
      --join | --listen | --etcd | --address | --ttl | --user | --role | --replicas | --grace-period | --cascade | --name | --sort-by | \
      --to | --snapshot | --timeout)
      ((++index))
      ;;
    -*) ;;
    *) operands+=("${COMP_WORDS[index]}") ;;
    esac
  done

  case $before in
  -o | --output)
    choices='json yaml'
    [[ ${operands[0]:-} != get ]] || choices+=' wide name'
    ;;
  --role) choices='view edit admin cluster-admin' ;;
  --sort-by) choices='cpu memory' ;;
  --to) choices=$(_podkeeper_names nodes) ;;
  --state-dir | --config | --manifests | --filename | --snapshot | --timeout) ;;
  *)
    case "$word:${operands[*]}" in
    -*) choices=$("$program" "${operands[@]:0:2}" --help 2>/dev/null | grep '^  -' | grep -oE -- '--[a-z-]+') ;;
    *:) choices='run agent coordinator token kubeconfig credentials backup restore get describe top logs exec port-forward apply delete scale image validate doctor status reboot volume shutdown' ;;
    *:credentials) choices='list revoke' ;;
    *:image) choices='pull import list remove' ;;
    *:shutdown) choices='plan start cancel report' ;;
    *:volume) choices='list move backup snapshots restore prune cancel' ;;
    *:volume\ list | *:volume\ prune) ;;
    *:volume\ *) choices=$(_podkeeper_names pvc) ;;
    *:reboot*) choices=$(_podkeeper_names nodes) ;;
    *:get | *:describe | *:delete) choices='pods deployments replicasets statefulsets daemonsets jobs cronjobs services nodes configmaps secrets pvc pv events' ;;
    *:scale) choices='deployments replicasets statefulsets' ;;
    *:top) choices='nodes pods' ;;
    *:get\ * | *:describe\ * | *:delete\ * | *:scale\ * | *:top\ * | *:logs | *:exec | *:port-forward)
      choices=$(_podkeeper_names "${operands[1]:-pods}")
      ;;
    esac
    ;;
  esac
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _podkeeper podkeeper
