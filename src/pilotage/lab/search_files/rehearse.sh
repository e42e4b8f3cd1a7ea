# Run the OpenSearch in the root file system $1 once, so that it archives the classes that it loads.
# This runs in network, mount and PID namespaces of its own.
root=$1 home=/usr/share/opensearch
config=$root/tmp/config
ip link set lo up
mount --bind "$root" "$root" # The server looks its data folder up in the mount table.
mount -t proc proc "$root/proc"
mount --rbind /dev "$root/dev"
echo "127.0.0.1 localhost $(hostname)" >"$root/etc/hosts"

cp -r "$root$home/config" "$config"
cd "$config"
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=node \
  -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem 2>/dev/null
printf '%s\n' -Xmx256m -Xms256m -Xlog:cds=off -XX:ArchiveClassesAtExit=/tmp/classes.jsa >jvm.options.d/rehearsal.options
cat >opensearch.yml <<EOF
node.name: node
node.store.allow_mmap: false
cluster.initial_cluster_manager_nodes: [node]
cluster.routing.allocation.disk.threshold_enabled: false
plugins.security:
  allow_default_init_securityindex: true
  authcz.admin_dn: [CN=node]
  ssl.http: {enabled: true, pemcert_filepath: cert.pem, pemkey_filepath: key.pem, pemtrustedcas_filepath: cert.pem}
  ssl.transport: {pemcert_filepath: cert.pem, pemkey_filepath: key.pem, pemtrustedcas_filepath: cert.pem}
EOF
chown -R 1000:1000 .

env -i PATH="$PATH" OPENSEARCH_PATH_CONF=/tmp/config \
  chroot --userspec 1000:1000 "$root" $home/bin/opensearch >log 2>&1 &
trap 'grep -v "^[[:space:]]" log | tail -4 >&2' EXIT
for _ in $(seq 1200); do
  if grep -q "Node 'node' initialized" log; then break; fi
  kill -0 $!
  sleep 0.25
done

ask() {
  path=$1
  shift
  curl -fsS --noproxy '*' --cacert cert.pem --cert cert.pem --key key.pem -H content-type:application/json \
    "https://127.0.0.1:9200/$path" "$@"
}
ask 'rehearsal/_doc?refresh=true' -d '{"text": "one", "number": 1}'
for path in rehearsal/_search _flush _cluster/health _cluster/state _cat/shards _nodes _nodes/stats; do
  ask $path
done
kill $!
wait
