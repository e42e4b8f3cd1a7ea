"""The operator's decisions for a MySQLCluster: its objects, its pilots' orders, and the next action."""
