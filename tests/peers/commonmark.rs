//! Every example of the CommonMark specification, streamed and whole.

use agentos::view::{MarkdownStream, NoHighlights, markdown};
use serde::Deserialize;

#[derive(Deserialize)]
struct Example {
    number: u32,
    markdown: String,
}

#[test]
fn each_example_settles_to_the_rows_of_its_whole_text() {
    let examples: Vec<Example> =
        serde_json::from_slice(&std::fs::read(crate::peer("AGENTOS_PEER_COMMONMARK")).unwrap()).unwrap();
    assert_eq!(examples.len(), 652);
    for Example { number, markdown: source } in examples {
        // The specification writes a tab as an arrow.
        let source = source.replace('→', "\t");
        let characters: Vec<_> = source.chars().collect();
        for (width, piece) in [(80, 1), (12, 1), (40, 3), (40, 17)] {
            let mut stream = MarkdownStream::new(width);
            for delta in characters.chunks(piece) {
                stream.push(&delta.iter().collect::<String>());
                stream.layout();
            }
            stream.finish();
            assert_eq!(
                stream.rows(),
                markdown(&source, width, &mut NoHighlights),
                "example {number} at {width} by {piece}"
            );
        }
    }
}
