use super::*;

fn spot(function: &str) -> Spot<'_> {
    Spot { function, share: 0.2, samples: 200, ..Spot::default() }
}

fn kinds(spot: &Spot<'_>) -> String {
    spot.advice().iter().map(|advice| advice.kind).collect::<Vec<_>>().join(" ")
}

#[test]
fn names_of_every_language_lead_to_the_right_routine() {
    for (function, routine) in [
        ("matmul_naive", "cblas_sgemm"),
        ("app`naiveMatMul", "cblas_sgemm"),
        ("multiply_matrices._omp_fn.0", "cblas_sgemm"),
        ("Matrix<float>::operator*(Matrix<float> const&) const", "cblas_sgemm"),
        ("<linalg::Matrix<T> as core::ops::arith::Mul<&linalg::Matrix<T>>>::mul", "cblas_sgemm"),
        ("app::matrix_multiply::{{closure}}::h0123456789abcdef", "cblas_sgemm"),
        ("void Eigen::internal::gebp_kernel<float, long>::operator()(float*)", "cblas_sgemm"),
        ("-[DenseMatrix multiplyBy:]", "cblas_sgemm"),
        ("specialized Matrix.multiply(by:)", "cblas_sgemm"),
        ("main.(*Matrix).Mul.func1", "cblas_sgemm"),
        ("glam::Mat4::mul_mat4", "simd_mul"),
        ("cholesky_decompose", "LAPACK"),
        ("computeFFT1024", "vDSP_DFT"),
        ("dsp::FIRFilter::process(float*)", "vDSP_conv"),
        ("dot_product", "vDSP_dotpr"),
        ("gaussian_blur", "vImage"),
        ("sha2::sha256::soft::compress_sha256", "CommonCrypto"),
        ("ff_vp9_put64_avx.loop", "NEON"),
        ("__GI___libc_malloc", "arena"),
        ("_platform_memmove$VARIANT$Haswell", "copy less"),
        ("__memmove_avx_unaligned_erms", "copy less"),
        ("libsystem_kernel.dylib`__psynch_mutexwait", "lock"),
        ("expf@plt", "vForce"),
        ("swift_release", "structs"),
    ] {
        let advice = spot(function).advice();
        assert!(advice.len() == 1 && advice[0].change.contains(routine), "{function}: {advice:?}");
    }
}

#[test]
fn names_that_only_look_alike_get_nothing() {
    for function in [
        "",
        "<",
        "main",
        "first",
        "confirm",
        "convert",
        "format_matrix",
        "matrix_init",
        "multiply",
        "fft_plan_create",
        "bench_matmul",
        "parse(Matrix const&, Fft&)",
        "HashMap<Gemm, Fir>::insert",
        "sparse_matrix_multiply",
        "free_list_walk",
        "expand",
        "log",
        "sha256_block_armv8",
        "crc32_sse42",
        "assert",
        "gemma_tokenize",
        "[unknown in app]",
        "日本語::é",
    ] {
        assert_eq!(kinds(&spot(function)), "", "{function}");
    }
}

#[test]
fn a_cold_spot_or_a_few_samples_get_nothing() {
    assert_eq!(kinds(&Spot { share: 0.04, ..spot("matmul") }), "");
    assert_eq!(kinds(&Spot { share: 1.0, samples: 9, ..spot("matmul") }), "");
}

#[test]
fn metal_needs_a_kernel_that_is_both_parallel_and_large() {
    let timed = |function, share, seconds| {
        kinds(&Spot { share, seconds: Some(seconds), samples: 5000, ..spot(function) })
    };
    assert_eq!(timed("matmul", 0.8, 4.0), "accelerate metal");
    assert_eq!(timed("matmul", 0.8, 0.5), "accelerate");
    assert_eq!(timed("matmul", 0.1, 4.0), "accelerate");
    assert_eq!(timed("nbody_step", 0.8, 4.0), "metal");
    assert_eq!(timed("biquad", 0.8, 4.0), "accelerate");
    assert_eq!(timed("parse", 0.8, 4.0), "");
}

#[test]
fn libraries_and_callers_are_signs_too() {
    let within = |module| kinds(&Spot { module: Some(module), ..spot("sgemm_kernel") });
    assert_eq!(within("/System/Library/Frameworks/Accelerate.framework/libBLAS.dylib"), "");
    assert_eq!(within("/var/db/oah/app.aot"), "native");
    let advice = Spot { module: Some("/opt/lib/libopenblas.0.dylib"), ..spot("[unknown]") }.advice();
    assert!(
        advice[0].change.contains("-framework Accelerate")
            && advice[0].evidence.contains("libopenblas.0.dylib")
    );
    let under = |function, caller| kinds(&Spot { caller: Some(caller), ..spot(function) });
    assert_eq!(
        [under("inner", "matmul"), under("fill_random", "matmul"), under("inner", "test_matmul")],
        ["accelerate", "", ""]
    );
}

#[test]
fn subscripts_tell_the_sum() {
    for (line, work) in [
        ("c[i][j] += a[i][k] * b[k][j];", Some(Work::Matrix)),
        ("for (int k = 0; k < n; k++) sum += a[i*n + k] * b[k*n + j];", Some(Work::Matrix)),
        ("s = s + self.a[[i, k]] * b[[k, j]]", Some(Work::Matrix)),
        ("y[i] += m[i * n + j] * x[j]", Some(Work::Matrix)),
        ("acc += x[n - k] * taps[k]; // filter", Some(Work::Signal)),
        ("sum += a[i] * b[i]", Some(Work::Vector)),
        ("y[i] += value[j] * x[column[j]];", None),
        ("h += a[i] * b[i] % prime;", None),
        ("sum += a[i] + b[i];", None),
        ("c[i] = a[i] * b[i];", None),
        ("total += price[item] * rate[day];", None),
        ("// c[i][j] += a[i][k] * b[k][j];", None),
    ] {
        assert_eq!(product::work_of(line), work, "{line}");
    }
}

#[test]
fn a_class_is_advised_only_where_faster_cores_had_room() {
    let thread =
        ThreadLoad { share: 0.1, samples: 1000, slow_samples: 900, all_fast_samples: 1100, fast_cores: 4 };
    assert!(thread.advice().unwrap().evidence.starts_with("900 of its 1000 samples (≈90%)"));
    assert_eq!(ThreadLoad { all_fast_samples: 4000, ..thread }.advice(), None);
    assert_eq!(ThreadLoad { slow_samples: 400, ..thread }.advice(), None);
    assert_eq!(ThreadLoad { share: 0.01, ..thread }.advice(), None);
}

#[test]
fn only_the_system_s_calls_are_waits() {
    assert!(is_waiting("libsystem_kernel.dylib`__psynch_cvwait", None));
    assert!(is_waiting("read", Some("/usr/lib/system/libsystem_kernel.dylib")));
    assert!(!is_waiting("read", Some("/bin/app")) && !is_waiting("poll", None));
}
