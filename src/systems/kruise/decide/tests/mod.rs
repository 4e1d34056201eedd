mod conformance;
mod properties;
mod respelling;
mod rollouts;
