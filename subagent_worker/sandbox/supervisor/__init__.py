"""The process that keeps one sandbox alive, runs its commands and records their outcomes.

It is detached from the worker, and starts as `python -I -S`, so it can import only the standard
library and its own modules.

    guardian                 kills everything below it if the supervisor is killed
    └─ supervisor            outside the sandbox: enforces limits, records output and outcomes
       ├─ bubblewrap, pasta  keep the namespaces alive
       └─ launcher           inside the sandbox, but commands cannot signal or trace it
          └─ bash            one for each command
"""
