//! What a hot function computes, and what does that faster on Apple Silicon.

use super::name::{Words, bare};
use super::{Spot, product};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Work {
    Matrix,
    /// Of three or four rows, for which a library call costs more than it saves.
    SmallMatrix,
    Factoring,
    Vector,
    Transform,
    Signal,
    Image,
    /// Each element by itself, and no library routine for it.
    Parallel,
    Cipher,
    X86Vectors,
    /// Another BLAS.
    Blas,
    /// Matrix or image work in Apple's library already.
    Accelerated,
}

/// The earlier wins.
const WORDS: [(Work, &str, &str); 8] = [
    (
        Work::Image,
        "image processing",
        "blur gaussianblur boxblur sobel conv2d convolve2d dilate erode lanczos bicubic resizeimage imageresize scaleimage",
    ),
    (
        Work::Matrix,
        "a matrix product",
        "matmul matmult mmul mmult gemm sgemm dgemm cgemm zgemm gebp gemv sgemv dgemv matvec syrk ssyrk dsyrk",
    ),
    (
        Work::Factoring,
        "a matrix factorisation",
        "cholesky svd ludecompose ludecomposition lufactor qrdecompose qrdecomposition eigenvalues getrf dgetrf sgetrf potrf dpotrf gaussianelimination",
    ),
    (
        Work::Transform,
        "a Fourier or cosine transform",
        "fft ifft rfft irfft cfft fft1d fft2d dft dct stft fourier",
    ),
    (
        Work::Signal,
        "a signal filter",
        "convolve convolution conv1d fir iir biquad autocorrelation crosscorrelation xcorr",
    ),
    (
        Work::Vector,
        "vector arithmetic",
        "dotproduct dotprod innerproduct sdot ddot axpy saxpy daxpy cosinesimilarity",
    ),
    (
        Work::Parallel,
        "a data-parallel kernel",
        "nbody stencil mandelbrot raytrace raymarch pathtrace traceray montecarlo",
    ),
    (
        Work::Cipher,
        "a hash or cipher that the chip has instructions for",
        "sha1 sha256 sha512 aes crc32 crc32c",
    ),
];

/// A function with one of these prepares, checks or drives the work that its name mentions.
const AROUND_THE_WORK: &str = "init initialize new create make alloc allocate free drop destroy plan setup load read write \
    parse print fmt format log dump check verify validate test tests bench benchmark main hash clone copy fill random \
    generate size len name config options lookup find get set event handler listener";

const X86: &str = "sse ssse3 sse41 avx avx512f mmx sse2neon";
/// Code with one of these uses the processor's own instructions.
const HARDWARE: &str = "hw armv8 arm64 aarch64 neon v8 ce ni shani shaext x86 pclmul pmull";

impl Work {
    /// With the sign that tells it.
    pub(super) fn of(spot: &Spot<'_>) -> Option<(Self, String)> {
        let library = spot.module_name().unwrap_or_default();
        let words = Words::of(spot.function);
        let named = Self::named(&words);
        let apples = [
            "libBLAS",
            "libLAPACK",
            "libvDSP",
            "libvMisc",
            "libBNNS",
            "libSparse",
            "vImage",
            "libcorecrypto",
        ];
        if apples.iter().any(|name| library.starts_with(name)) {
            let is_kernel = library.starts_with("libBLAS") || library == "vImage";
            return is_kernel
                .then(|| (Self::Accelerated, format!("it is in Accelerate's {library} already")));
        }
        let lower = library.to_lowercase();
        if ["openblas", "libblas", "libblis", "mkl_", "liblapack"].iter().any(|name| lower.contains(name)) {
            return Some((Self::Blas, format!("it is in {library}, which is not Accelerate's BLAS")));
        }
        if lower.contains("fftw") {
            return Some((Self::Transform, format!("it is in {library}, a library of Fourier transforms")));
        }
        let by_line = || {
            spot.lines.iter().find_map(|(place, code)| {
                Some((
                    product::work_of(code)?,
                    format!("its hot line {place} sums products: {}", code.trim()),
                ))
            })
        };
        let by_x86 = || {
            let word = words.any(X86).or(bare(spot.function).starts_with("simde_mm").then_some("simde"))?;
            Some((Self::X86Vectors, format!("its name has \"{word}\", of x86's vector instructions")))
        };
        let by_caller = || {
            let caller = spot.caller.filter(|_| words.own(AROUND_THE_WORK).is_none())?;
            let (work, sign) = Self::named(&Words::of(caller)).filter(|(work, _)| *work != Self::Cipher)?;
            Some((work, format!("it is called from {caller}, whose name has {sign}")))
        };
        let uses_hardware =
            || words.any(HARDWARE).or(words.any(X86)).is_some() || lower.starts_with("libcrypto");
        match named {
            Some((Self::Cipher, _)) if uses_hardware() => None,
            Some((work, sign)) => {
                let line = by_line().map(|(_, sign)| format!(", and {sign}")).unwrap_or_default();
                Some((work, format!("its name has {sign}{line}")))
            }
            None => by_line().or_else(by_x86).or_else(by_caller),
        }
    }

    fn named(words: &Words) -> Option<(Self, String)> {
        if words.own(AROUND_THE_WORK).is_some() {
            return None;
        }
        let product = words.own("mul mult multiply multiplication product").or(words.own("matmul"));
        let pair = |noun, verb| format!("\"{noun}\" and \"{verb}\"");
        if let Some((noun, verb)) =
            words.any("mat3 mat4 matrix3 matrix4 mat4x4 matrix4x4 float4x4 4x4 3x3").zip(product)
        {
            return Some((
                Self::SmallMatrix,
                format!("{}, as a product of small matrices does", pair(noun, verb)),
            ));
        }
        let matrix = words.any("matrix matrices");
        // BLAS is for dense matrices.
        let is_sparse = words.any("sparse csr csc").is_some();
        if let Some((noun, verb)) = matrix.zip(product).filter(|_| !is_sparse) {
            return Some((Self::Matrix, format!("{}, as a matrix product does", pair(noun, verb))));
        }
        if let Some((noun, verb)) =
            matrix.zip(words.own("invert inverse solve determinant")).filter(|_| !is_sparse)
        {
            return Some((Self::Factoring, format!("{}, as a matrix factorisation does", pair(noun, verb))));
        }
        let by_word = |(work, what, wanted): &(Self, &str, &str)| {
            Some((*work, format!("\"{}\", as {what} does", words.any(wanted)?)))
        };
        WORDS.iter().find_map(by_word).filter(|_| !is_sparse)
    }

    pub(super) fn suits_gpu(self) -> bool {
        matches!(self, Self::Matrix | Self::Image | Self::Parallel | Self::Blas | Self::Accelerated)
    }

    /// Its kind, and what to do on the CPU.
    pub(super) fn change(self) -> Option<(&'static str, &'static str)> {
        let accelerate = |change| Some(("accelerate", change));
        match self {
            Self::Matrix => accelerate(
                "for float or double, call Accelerate's cblas_sgemm or cblas_dgemm (cblas_sgemv for a vector), which \
                 use the matrix unit; check the row or column order and the leading dimensions",
            ),
            Self::Blas => accelerate(
                "link with -framework Accelerate instead, whose BLAS and LAPACK use the matrix unit",
            ),
            Self::Factoring => accelerate(
                "call Accelerate's LAPACK (dgesv, dpotrf, dgesvd), which takes matrices in column order",
            ),
            Self::Vector => accelerate(
                "for long vectors of float or double, call Accelerate's vDSP_dotpr, cblas_ddot or cblas_saxpy",
            ),
            Self::Transform => accelerate(
                "call Accelerate's vDSP_DFT_Execute or vDSP_DCT_Execute, with one setup for all calls; check the \
                 lengths that it takes, and its scaling",
            ),
            Self::Signal => {
                accelerate("for float or double, call Accelerate's vDSP_conv, vDSP_desamp or vDSP_biquad")
            }
            Self::Image => accelerate(
                "call Accelerate's vImage (vImageConvolve, vImageScale), or BNNS for a network's layers",
            ),
            Self::SmallMatrix => Some((
                "simd",
                "use simd_float4x4 and simd_mul of <simd/simd.h>, or a library with a NEON path; BLAS is slower at this size",
            )),
            Self::Cipher => Some((
                "crypto",
                "unless this code uses the chip's AES, SHA and CRC32 instructions already, turn on its arm64 back \
                 end, or call CommonCrypto, CryptoKit or __crc32cd",
            )),
            Self::X86Vectors => Some((
                "neon",
                "make sure that it has a NEON version; on arm64 it otherwise runs as plain or emulated code",
            )),
            Self::Parallel | Self::Accelerated => None,
        }
    }
}
