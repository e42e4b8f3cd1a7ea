# Written by `./dev generate`. Change the source, not this file.
apiVersion: v2
name: pilotage
description: One operator for MySQL, Elasticsearch, OpenSearch and Cassandra
version: 0.2.0
appVersion: 0.2.0
kubeVersion: '>=1.30.0-0'
