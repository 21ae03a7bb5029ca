"""Settings. Precedence: flag, environment, the repository's perennial.toml, user file, default."""

from ops.settings.loading import Config, load
from ops.settings.schema import Settings
