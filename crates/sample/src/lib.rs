//! A sample partner service, its documents and the demo story.
