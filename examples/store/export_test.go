package store

// Config lets a test wrap the reconciler.
var Config = config
