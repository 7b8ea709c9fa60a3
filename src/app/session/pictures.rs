//! The pictures of a session, decoded off the thread that draws.

use std::io::Cursor;
use std::sync::Arc;

use egui::{ColorImage, TextureHandle};
use image::{DynamicImage, ImageDecoder, ImageReader, Limits};

use crate::app::async_cache::AsyncCache;
use crate::app::job::Workers;
use crate::model::{BlockIndex, Image};

/// A few bytes can claim any size, and each pixel takes four bytes to decode.
const MAX_PIXELS: u64 = 40_000_000;
const MAX_ENCODED_BYTES: u64 = 32 << 20;
/// The most that a decoder may allocate: eight bytes for each pixel, as a PNG with 16-bit channels needs.
const MAX_DECODED_BYTES: u64 = MAX_PIXELS * 8;
/// Pictures are shrunk to this, which every renderer takes.
const LONGEST_SIDE: u32 = 1600;
/// Twice the height at which the small form is drawn, for dense screens.
const SMALL_HEIGHT: u32 = 300;
/// The cache holds more pictures than a screen can show.
const CACHE_CAPACITY: usize = 32;

/// A picture, or why it is not drawn.
pub type Picture = Result<TextureHandle, &'static str>;

/// A renderer shrinks a picture coarsely, so the small form is one of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum PictureSize {
    Small,
    Large,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct PictureKey {
    pub block: BlockIndex,
    /// The picture's index among those of its block.
    pub position: usize,
    pub size_class: PictureSize,
}

pub struct PictureCache(AsyncCache<PictureKey, Picture>);

impl Default for PictureCache {
    fn default() -> Self {
        Self(AsyncCache::new(CACHE_CAPACITY))
    }
}

impl PictureCache {
    /// Returns `None` until the picture is decoded.
    pub fn get(&self, key: PictureKey, image: &Image, workers: &Workers) -> Option<Arc<Picture>> {
        self.0.get(key, workers, || {
            let image = image.clone();
            let workers = workers.clone();
            move || decode(&image, key.size_class).map(|picture| workers.texture(picture))
        })
    }
}

const UNREADABLE: &str = "This attachment cannot be drawn.";
const TOO_LARGE: &str = "This picture is too large to draw.";

fn decode(image: &Image, size_class: PictureSize) -> Result<ColorImage, &'static str> {
    check_size(image.pixels.ok_or(UNREADABLE)?)?;
    if image.encoded_bytes > MAX_ENCODED_BYTES {
        return Err(TOO_LARGE);
    }
    let bytes = image.bytes().ok_or(UNREADABLE)?;
    let mut reader = ImageReader::new(Cursor::new(bytes)).with_guessed_format().map_err(|_| UNREADABLE)?;
    let mut limits = Limits::default();
    limits.max_alloc = Some(MAX_DECODED_BYTES);
    reader.limits(limits);
    let decoder = reader.into_decoder().map_err(|_| UNREADABLE)?;
    // A crafted file can show the decoder another size than the session's reader found in its header.
    check_size(decoder.dimensions())?;
    let mut picture = DynamicImage::from_decoder(decoder).map_err(|_| UNREADABLE)?;
    let tallest = if size_class == PictureSize::Small { SMALL_HEIGHT } else { LONGEST_SIDE };
    if picture.width() > LONGEST_SIDE || picture.height() > tallest {
        picture = picture.thumbnail(LONGEST_SIDE, tallest);
    }
    let picture = picture.into_rgba8();
    Ok(ColorImage::from_rgba_unmultiplied([picture.width() as usize, picture.height() as usize], &picture))
}

fn check_size((width, height): (u32, u32)) -> Result<(), &'static str> {
    match u64::from(width) * u64::from(height) {
        0 => Err(UNREADABLE),
        1..=MAX_PIXELS => Ok(()),
        _ => Err(TOO_LARGE),
    }
}

#[cfg(test)]
mod tests {
    use base64::Engine;
    use image::{ImageFormat, Rgb, RgbImage};

    use super::*;

    fn decoded(media_type: &str, file: &[u8]) -> Result<ColorImage, &'static str> {
        let encoded = base64::engine::general_purpose::STANDARD.encode(file);
        decode(&Image::from_base64(media_type, encoded.into()), PictureSize::Small)
    }

    fn red_picture(format: ImageFormat) -> Vec<u8> {
        let mut file = Cursor::new(Vec::new());
        RgbImage::from_pixel(8, 600, Rgb([255, 0, 0])).write_to(&mut file, format).unwrap();
        file.into_inner()
    }

    #[test]
    fn each_format_is_decoded_and_shrunk_and_a_truncated_file_is_refused() {
        for format in [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::Gif, ImageFormat::WebP] {
            let file = red_picture(format);
            let picture = decoded(format.to_mime_type(), &file).unwrap();
            assert_eq!(picture.resolution(), [4, 300], "{format:?}");
            // JPEG is lossy.
            let [red, green, blue, alpha] = picture[(2, 150)].to_array();
            assert!(red > 250 && green < 5 && blue < 5 && alpha == 255, "{format:?}");
            assert_eq!(decoded(format.to_mime_type(), &file[..20]).unwrap_err(), UNREADABLE, "{format:?}");
        }
    }

    #[test]
    fn a_giant_is_refused_even_if_its_size_was_misread() {
        let mut gif = red_picture(ImageFormat::Gif);
        gif[6..10].fill(0xFF);
        assert_eq!(decoded("image/gif", &gif).unwrap_err(), TOO_LARGE);

        let mut misread = Image::from_base64("image/gif", base64::engine::general_purpose::STANDARD.encode(gif).into());
        misread.pixels = Some((8, 600));
        assert_eq!(decode(&misread, PictureSize::Small).unwrap_err(), TOO_LARGE);
    }
}
