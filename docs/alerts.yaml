# Alert rules for Prometheus, on the coordinator's /metrics. metrics.md says how to scrape that.
# `podkeeper status` explains each alert in a sentence.
groups:
  - name: podkeeper
    rules:
      # Each of these waits for longer than a reboot or a rollout takes.
      - alert: PodkeeperCoordinatorDown
        expr: absent(podkeeper_nodes)
        for: 10m
        labels: {severity: critical}
        annotations: {summary: No coordinator answers.}
      - alert: PodkeeperUnavailable
        expr: podkeeper_problems{topic=~"node|workload|store"}
        for: 10m
        labels: {severity: critical}
        annotations: {summary: "The {{ $labels.topic }} {{ $labels.subject }} is not well."}
      - alert: PodkeeperBackupFailed
        expr: podkeeper_problems{topic="backup"}
        labels: {severity: critical}
        annotations: {summary: "The backup of {{ $labels.subject }} has failed, or is missing."}
      - alert: PodkeeperRollStopped
        expr: podkeeper_problems{topic="roll"}
        labels: {severity: warning}
        annotations: {summary: A rolling reboot has stopped.}
      - alert: PodkeeperNeedsAttention
        expr: podkeeper_problems{topic=~"file|disk|certificate|network"}
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.subject }} has a {{ $labels.topic }} problem."}
      - alert: PodkeeperMixedVersions
        expr: podkeeper_problems{topic="version"}
        for: 1d
        labels: {severity: warning}
        annotations: {summary: "The node {{ $labels.subject }} runs another release than the coordinator."}
      # A weekly rebootWindow has had its chance by then.
      - alert: PodkeeperRebootOverdue
        expr: podkeeper_problems{topic="reboot"}
        for: 7d12h
        labels: {severity: warning}
        annotations: {summary: "The node {{ $labels.subject }} has needed a reboot for a week."}
