mod repeated;

fn five(c: &mut criterion::Criterion) {
    let fixtures = repeated::fixtures();
    for (name, body) in repeated::BODIES {
        c.bench_function(name, |b| b.iter(|| body(&fixtures)));
    }
}

criterion::criterion_group!(benches, five);
criterion::criterion_main!(benches);
