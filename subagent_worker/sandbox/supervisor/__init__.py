"""The process that holds one sandbox open, runs its commands and records what became of them.

It is detached from the worker, and starts as `python -I -S`, so it can import only the standard
library and its own modules.

    guardian                 ends everything below it if the supervisor is killed
    └─ supervisor            outside the walls: limits, output and outcomes
       ├─ bubblewrap, pasta  hold the namespaces open
       └─ launcher           inside the walls, but out of the commands' reach
          └─ bash            one for each command
"""
