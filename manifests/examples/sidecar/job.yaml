# An init container prepares the work, a sidecar ships its log, and the pod completes when the job does.
apiVersion: v1
kind: Pod
metadata:
  name: job
  labels: {team: billing}
spec:
  restartPolicy: Never
  activeDeadlineSeconds: 60
  initContainers:
    - name: prepare
      image: busybox
      command: [sh, -c, 'seq 3 >/scratch/input; : >/scratch/log']
      volumeMounts:
        - &work {name: work, mountPath: /scratch}
    - name: shipper
      image: busybox
      restartPolicy: Always
      command: [sh, -c, 'trap "cat /scratch/log; exit 0" TERM; touch /tmp/up; sleep infinity & wait']
      startupProbe:
        exec:
          command: [test, -e, /tmp/up]
        periodSeconds: 1
      volumeMounts:
        - *work
  containers:
    - name: job
      image: busybox
      command: [sh, -c, 'echo "$(TEAM) counted $(wc -l </scratch/input)" | tee /scratch/log /dev/termination-log']
      env:
        - name: TEAM
          valueFrom:
            fieldRef: {fieldPath: "metadata.labels['team']"}
      volumeMounts:
        - *work
  volumes:
    - name: work
      emptyDir: {medium: Memory, sizeLimit: 16Mi}
