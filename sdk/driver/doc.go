// Package driver is the contract between the SDK and a runner. Pipeline authors do not need it.
//
// A [Graph] lists steps in dependency order. Each [Step] makes typed operators that a runner
// drives through [Operator], one [Batch] at a time, without knowing the element types. A runner's
// duties, in order:
//
//  1. Make operators with [Step.New], [Stateful.Load] what they saved before, and Open them.
//  2. Give each row of a step's inputs to one of its operators. If the step has a [Step.Hash], rows
//     with equal hashes go to the same operator. Give a step nothing until its views can be built.
//  3. Call [Puller.Pull] on sources while nothing downstream is [Buffering.Saturated].
//  4. Call Advance with a watermark W only when no row due before W is still to come. A keyed
//     operator needs this once W passes [Timed.NextTimer], and with [Done] at the end. Other
//     operators need only Flush, so a runner that cannot see watermarks may leave them out there.
//     Pass W through [Step.Watermark] first.
//  5. Before it takes the input so far for done, call Flush on the operators in graph order, and
//     then [Stateful.Save] if it keeps state. A source that is saved need not be flushed.
//  6. Run what [Committer.TakeCommits] returns, in order, once the state saved with it is durable.
//     Save each [Commit.Record] with that state, and give it to [Step.Recommit] after a crash.
//     Where state is not durable, run a source's commits only once no step has its rows: see [Graph.Holder].
//  7. Close every operator that it opened, and call [Graph.Cleanup] when the job is over: not after
//     a stop or a failure, if a checkpoint refers to what sinks have prepared.
//
// An operator is used by one goroutine at a time. Its errors are [StepError] values, panics in user
// code included, or errors of its receivers, unchanged.
package driver
