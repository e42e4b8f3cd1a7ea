from pilotage.store.durable import sync as sync
from pilotage.store.durable import write as write
