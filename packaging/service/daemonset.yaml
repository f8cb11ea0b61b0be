# An example: one recorder on each node, which pushes every container to Pyroscope.
# Build an image that has kprof and libcurl, and put in its name and your server's address.
# The namespace must allow hostPID and these capabilities.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: kprof
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: kprof
  template:
    metadata:
      labels:
        app.kubernetes.io/name: kprof
    spec:
      # To see the node's processes. Their binaries are reached through /proc/PID/root.
      hostPID: true
      automountServiceAccountToken: false
      tolerations:
        - operator: Exists
      containers:
        - name: kprof
          image: kprof
          command:
            - kprof-record
            - -q
            - -a
            - -g
            - -F99
            - -ecpu-clock
            - --no-buildid-cache
            - --convert-args=--push http://pyroscope:4040 --label node=$(NODE_NAME)
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: KPROF_PUSH_TOKEN
              valueFrom:
                secretKeyRef: {name: kprof, key: token, optional: true}
          securityContext:
            # Only root keeps added capabilities.
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [PERFMON, SYS_PTRACE, DAC_READ_SEARCH, SYSLOG, IPC_LOCK]
            # The runtime's default profile keeps it from reading processes outside of that profile.
            appArmorProfile:
              type: Unconfined
          resources:
            requests: {cpu: 20m, memory: 256Mi}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        # For copies of the containers' binaries, while they run.
        - {name: tmp, emptyDir: {}}
