mod conformance;
mod properties;
mod rollouts;
