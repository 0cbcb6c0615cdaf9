//! One spelling for text that looks the same.

use unicode_normalization::UnicodeNormalization;

const APOSTROPHES: [char; 7] = ['’', '‘', 'ʼ', '′', '´', '`', '＇'];

/// In Unicode's composed form (NFC), and with every apostrophe straight.
pub(crate) fn normalised(text: &str) -> String {
    text.replace(APOSTROPHES, "'").nfc().collect()
}
