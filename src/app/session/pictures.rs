//! The pictures of a session, decoded off the thread that draws.

use std::io::Cursor;
use std::sync::Arc;

use egui::{ColorImage, TextureHandle};
use image::{DynamicImage, ImageFormat, RgbImage, RgbaImage};
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use crate::app::job::Workers;
use crate::app::memo::Memo;
use crate::model::Image;

/// A few bytes can claim any size, and each pixel takes four bytes to decode.
const MOST_PIXELS: u64 = 40_000_000;
const MOST_ENCODED_BYTES: u64 = 32 << 20;
/// Pictures are shrunk to this, which every renderer takes.
const LONGEST_SIDE: u32 = 1600;
/// Twice the height at which the small form is drawn, for dense screens.
const SMALL_HEIGHT: u32 = 300;
/// More than a screen can show.
const REMEMBERED: usize = 32;

/// A picture, or why it is not drawn.
pub type Picture = Result<TextureHandle, &'static str>;

/// A renderer shrinks a picture coarsely, so the small form is one of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Form {
    Small,
    Large,
}

pub struct Pictures(Memo<((usize, usize), Form), Picture>);

impl Default for Pictures {
    fn default() -> Self {
        Self(Memo::new(REMEMBERED))
    }
}

impl Pictures {
    /// `None` until it is decoded. `place` is its block, and its index in that.
    pub fn get(&self, place: (usize, usize), form: Form, image: &Image, workers: &Workers) -> Option<Arc<Picture>> {
        self.0.get((place, form), workers, || {
            let image = image.clone();
            let workers = workers.clone();
            move || decode(&image, form).map(|picture| workers.texture(picture))
        })
    }
}

fn decode(image: &Image, form: Form) -> Result<ColorImage, &'static str> {
    const UNREADABLE: &str = "This attachment cannot be drawn.";
    let (width, height) = image.pixels.ok_or(UNREADABLE)?;
    if !is_small((width, height)) || image.encoded_bytes > MOST_ENCODED_BYTES {
        return Err("This picture is too large to draw.");
    }
    let bytes = image.bytes().ok_or(UNREADABLE)?;
    let decoded = match image::guess_format(&bytes) {
        Ok(ImageFormat::Jpeg) => jpeg(&bytes, (width, height)),
        Ok(ImageFormat::WebP) => webp(&bytes),
        Ok(ImageFormat::Gif) => first_frame(&bytes),
        _ => image::load_from_memory(&bytes).ok(),
    };
    let mut picture = decoded.filter(|picture| picture.width() > 0 && picture.height() > 0).ok_or(UNREADABLE)?;
    let tallest = if form == Form::Small { SMALL_HEIGHT } else { LONGEST_SIDE };
    if picture.width() > LONGEST_SIDE || picture.height() > tallest {
        picture = picture.thumbnail(LONGEST_SIDE, tallest);
    }
    let picture = picture.into_rgba8();
    Ok(ColorImage::from_rgba_unmultiplied([picture.width() as usize, picture.height() as usize], &picture))
}

fn is_small((width, height): (u32, u32)) -> bool {
    u64::from(width) * u64::from(height) <= MOST_PIXELS
}

fn jpeg(bytes: &[u8], (width, height): (u32, u32)) -> Option<DynamicImage> {
    let options = DecoderOptions::default().jpeg_set_out_colorspace(ColorSpace::RGB);
    let options = options.set_max_width(width as usize).set_max_height(height as usize);
    let pixels = zune_jpeg::JpegDecoder::new_with_options(Cursor::new(bytes), options).decode().ok()?;
    RgbImage::from_raw(width, height, pixels).map(Into::into)
}

fn webp(bytes: &[u8]) -> Option<DynamicImage> {
    let mut decoder = image_webp::WebPDecoder::new(Cursor::new(bytes)).ok()?;
    let (width, height) = Some(decoder.dimensions()).filter(|size| is_small(*size))?;
    let mut pixels = vec![0; decoder.output_buffer_size()?];
    decoder.read_image(&mut pixels).ok()?;
    if decoder.has_alpha() {
        RgbaImage::from_raw(width, height, pixels).map(Into::into)
    } else {
        RgbImage::from_raw(width, height, pixels).map(Into::into)
    }
}

/// The decoder has a memory limit of its own.
fn first_frame(bytes: &[u8]) -> Option<DynamicImage> {
    let mut options = gif::DecodeOptions::new();
    options.set_color_output(gif::ColorOutput::RGBA);
    let mut decoder = options.read_info(bytes).ok()?;
    let frame = decoder.read_next_frame().ok()??;
    RgbaImage::from_raw(frame.width.into(), frame.height.into(), frame.buffer.to_vec()).map(Into::into)
}

#[cfg(test)]
mod tests {
    use base64::Engine;

    use super::*;

    fn decoded(media_type: &str, file: &[u8]) -> Result<ColorImage, &'static str> {
        let encoded = base64::engine::general_purpose::STANDARD.encode(file);
        decode(&Image::from_base64(media_type, encoded.into()), Form::Small)
    }

    #[test]
    fn other_formats_are_decoded_and_shrunk_but_a_giant_is_refused() {
        let red = [255, 0, 0].repeat(8 * 600);
        let mut webp = Vec::new();
        let mut gif = Vec::new();
        image_webp::WebPEncoder::new(&mut webp).encode(&red, 8, 600, image_webp::ColorType::Rgb8).unwrap();
        gif::Encoder::new(&mut gif, 8, 600, &[]).unwrap().write_frame(&gif::Frame::from_rgb(8, 600, &red)).unwrap();
        for picture in [decoded("image/webp", &webp).unwrap(), decoded("image/gif", &gif).unwrap()] {
            assert_eq!((picture.resolution(), picture[(0, 0)]), ([4, 300], egui::Color32::RED));
        }
        assert!(decoded("image/gif", &gif[..20]).unwrap_err().contains("cannot be drawn"));
        gif[6..10].fill(0xFF);
        assert!(decoded("image/gif", &gif).unwrap_err().contains("too large"));
    }
}
