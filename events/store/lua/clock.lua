-- Returns the steady time. `events/clock.py` says what that is.
return tostring(wall_time() - (redis.call('HGET', CLOCK, 'jumped') or 0))
