package manager

// Timeouts returns how many passes have reached their deadline, whether or not they have returned.
func (c *Controller) Timeouts() int64 { return c.common.Timeouts.Load() }
