# The class archive was made elsewhere, and holds only for the same relative paths at the head of the class path.
cd "$CASSANDRA_HOME"
CLASSPATH=$(LC_ALL=C ls lib/*.jar | tr '\n' :)$CASSANDRA_CONF
JVM_OPTS="$JVM_OPTS $(cat bin/modules.options)"
