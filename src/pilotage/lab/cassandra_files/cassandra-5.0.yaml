# What only the stock file of 5.0 sets.
cidr_authorizer: {class_name: AllowAllCIDRAuthorizer}
commitlog_disk_access_mode: legacy
crypto_provider:
- class_name: org.apache.cassandra.security.DefaultCryptoProvider
  parameters:
  - {fail_on_missing_provider: 'false'}
memtable:
  configurations:
    default: {inherits: skiplist}
    skiplist: {class_name: SkipListMemtable}
    trie: {class_name: TrieMemtable}
storage_compatibility_mode: CASSANDRA_4
