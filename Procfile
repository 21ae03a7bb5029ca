redis: perennial redis
coordinator: perennial coordinator
worker: perennial worker
judge: perennial judge
jobs: perennial jobs
intake: perennial intake
web: perennial serve
