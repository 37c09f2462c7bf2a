//! Exhaustive checks of the production Paxos and Zab code, with stateright.
//!
//! `docs/model-checking.md` gives the bounds and the commands.

mod paxos;
mod zab;

use std::fmt::Debug;
use std::hash::Hash;
use std::time::Instant;

use stateright::{Checker, CheckerBuilder, HasDiscoveries, Model};

/// A model whose counterexamples read as stories.
trait Narrated: Model {
    fn narrate(&self, state: &Self::State, step: &Self::Action) -> String;
}

/// The bounds for this run: the large ones if `ZAB_MODEL` says so.
fn bounds<B>(small: B, large: B) -> B {
    match std::env::var_os("ZAB_MODEL") {
        None => small,
        Some(size) if size == "large" => large,
        Some(size) => panic!("ZAB_MODEL is {size:?}; set it to \"large\", or leave it unset"),
    }
}

/// Visits every state, and fails unless each `always` holds and each `sometimes` is reached.
fn explore<M>(checker: CheckerBuilder<M>)
where
    M: Narrated + Send + Sync + 'static,
    M::State: Clone + Debug + Hash + PartialEq + Send + Sync,
    M::Action: Clone + Debug + PartialEq,
{
    let start = Instant::now();
    let checker = checker.finish_when(HasDiscoveries::AnyFailures).spawn_dfs().join();
    let (states, steps) = (checker.unique_state_count(), checker.state_count());
    println!("{states} states, {steps} steps, {:.1?}", start.elapsed());

    let (model, discoveries) = (checker.model(), checker.discoveries());
    let (always, sometimes): (Vec<_>, Vec<_>) =
        model.properties().into_iter().partition(|it| it.expectation.discovery_is_failure());
    if let Some(path) = always.iter().find_map(|it| discoveries.get(it.name)) {
        // The search may have gone on past the first state that breaks a rule.
        let mut story = String::new();
        for (state, step) in path.clone().into_vec() {
            if let Some(broken) = always.iter().find(|it| !(it.condition)(model, &state)) {
                panic!("\"{}\" is violated:{story}", broken.name);
            }
            story.extend(step.map(|step| format!("\n  {}", model.narrate(&state, &step))));
        }
        unreachable!("a counterexample ends in a violation");
    }
    for property in sometimes {
        assert!(discoveries.contains_key(property.name), "\"{}\" never happens", property.name);
    }
}
