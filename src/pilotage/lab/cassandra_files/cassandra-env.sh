# Turns variables into JVM options, by the stock file's rules. A user may mount another in its place.
if [ "${MAX_HEAP_SIZE:+set}" != "${HEAP_NEWSIZE:+set}" ]; then
  echo "please set or unset MAX_HEAP_SIZE and HEAP_NEWSIZE in pairs"
  exit 1
fi
case $JVM_OPTS in
  *-Xmx*) ;;
  *) JVM_OPTS="$JVM_OPTS -Xms${MAX_HEAP_SIZE:-512M} -Xmx${MAX_HEAP_SIZE:-512M}" ;;
esac
case $JVM_OPTS in
  *UseConcMarkSweepGC*) JVM_OPTS="$JVM_OPTS -Xmn${HEAP_NEWSIZE:-128M}" ;;
esac
case ${LOCAL_JMX:-yes} in
  yes) jmx="-Dcassandra.jmx.local.port=7199 -Dcom.sun.management.jmxremote.authenticate=false" ;;
  *) jmx="-Dcassandra.jmx.remote.port=7199" ;;
esac
logs=${CASSANDRA_LOG_DIR:-$CASSANDRA_HOME/logs}
mkdir -p "$logs"
export MALLOC_ARENA_MAX="${MALLOC_ARENA_MAX:-4}"
JVM_OPTS="$JVM_OPTS -Xlog:gc:file=$logs/gc.log -XX:HeapDumpPath=$logs -javaagent:$(echo lib/jamm-*.jar) $jmx"
JVM_OPTS="$JVM_OPTS ${MAX_DIRECT_MEMORY_SIZE:+-XX:MaxDirectMemorySize=$MAX_DIRECT_MEMORY_SIZE} $JVM_EXTRA_OPTS"
