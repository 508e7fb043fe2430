package lower

// Dataflow returns the engine of Google Cloud Dataflow.
func Dataflow() Engine {
	return Engine{Name: "Dataflow", ClockTimers: true, NativeURNs: []string{"beam:transform:pubsub_read:v1"}}
}
