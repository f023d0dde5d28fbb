#!/usr/bin/env bash
# The first process of a node's namespaces. Its working folder holds bin/, cni/ and the credentials, and gets the logs.
# When it ends, the kernel ends every other process, and the mounts and the network go with them.
set -euo pipefail
trap 'echo "line $LINENO has failed"' ERR
here=$PWD
export PATH=$here/bin:/usr/sbin:/usr/bin:/sbin:/bin TMPDIR=/run HOME=/run
API_ADDRESS=10.99.0.1 NODE_ADDRESS=10.88.0.1 POD_RANGE=10.88.0.0/16 SERVICE_RANGE=10.96.0.0/16

for folder in /run /var/lib /var/log; do mount -t tmpfs -o mode=755 tmpfs $folder; done
mount --make-rshared /
hostname node
ip link set lo up
ip address add $API_ADDRESS/32 dev lo
# A bridge with no address of its own takes a Pod's, and changes it when that Pod goes.
ip link add cni0 address 02:00:00:00:00:01 type bridge
ip address add $NODE_ADDRESS/16 dev cni0
ip link set cni0 up
ip route add default dev cni0
echo 1 >/proc/sys/net/ipv4/ip_forward
# A call that comes before kube-proxy knows its Service would stay in conntrack without NAT, and a later one from the
# same port would fail. A refused call leaves no entry.
for chain in OUTPUT FORWARD; do iptables -A $chain -d $SERVICE_RANGE -j REJECT; done

mkdir net.d
cat >net.d/pods.conflist <<END
{"cniVersion": "0.4.0", "name": "pods", "plugins": [{
  "type": "bridge", "bridge": "cni0", "isDefaultGateway": true, "hairpinMode": true,
  "ipam": {"type": "host-local", "subnet": "$POD_RANGE"}}]}
END
cat >containerd.toml <<END
version = 2
[plugins."io.containerd.internal.v1.opt"]
path = "/var/lib/opt"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/busybox:1"
disable_cgroup = true
disable_apparmor = true
disable_hugetlb_controller = true
restrict_oom_score_adj = true
cni = { bin_dir = "$here/cni", conf_dir = "$here/net.d" }
END
cat >kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
featureGates: { KubeletInUserNamespace: true }
authentication: { anonymous: { enabled: false }, webhook: { enabled: false }, x509: { clientCAFile: $here/ca.crt } }
authorization: { mode: AlwaysAllow }
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
failCgroupV1: false
localStorageCapacityIsolation: false
evictionHard: { memory.available: 1Mi }
imageGCHighThresholdPercent: 100
resolvConf: ""
volumePluginDir: /var/lib/volume-plugins
END

# Logs go to NAME.log.
serve() { { "$@" >"$1.log" 2>&1 || echo "$1 has failed"; } & }

serve containerd --config containerd.toml
serve etcd --data-dir /var/lib/etcd --unsafe-no-fsync
serve kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address $API_ADDRESS \
  --tls-cert-file server.crt --tls-private-key-file server.key --token-auth-file tokens.csv --authorization-mode RBAC \
  --service-account-key-file server.crt --service-account-signing-key-file server.key \
  --service-account-issuer https://kubernetes.default.svc --service-cluster-ip-range $SERVICE_RANGE \
  --kubelet-client-certificate server.crt --kubelet-client-key server.key \
  --kubelet-preferred-address-types InternalIP --feature-gates WatchList=false
until ctr version >/dev/null 2>&1; do sleep 0.2; done
echo 'containerd is up'
until kubectl --kubeconfig inner.kubeconfig get --raw /readyz >/dev/null 2>&1; do sleep 0.5; done

client=(--kubeconfig inner.kubeconfig --feature-gates WatchListClient=false)
serve kube-controller-manager "${client[@]}" --secure-port 0 --leader-elect=false --use-service-account-credentials \
  --root-ca-file ca.crt --service-account-private-key-file server.key --kube-api-qps 200 --kube-api-burst 400 \
  --flex-volume-plugin-dir /var/lib/volume-plugins
# The scheduler can miss that a claim was bound just as it looked, and would try that Pod again only after five minutes.
serve kube-scheduler "${client[@]}" --secure-port 0 --leader-elect=false --pod-max-in-unschedulable-pods-duration 1s
serve kube-proxy "${client[@]}" --proxy-mode iptables --cluster-cidr $POD_RANGE --conntrack-max-per-core 0 \
  --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0
serve kubelet --kubeconfig inner.kubeconfig --config kubelet.yaml --node-ip $NODE_ADDRESS
wait
