// Freestanding, so that it links for every system with no SDK.
#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT
#endif

volatile int till;

static inline __attribute__((always_inline)) int tax(int price) {
    till = price;
    return till / 5;
}

static inline __attribute__((always_inline)) int gross(int price) {
    till = 1;
    int due = tax(price);
    till = due;
    return price + due;
}

static __attribute__((noinline)) int hidden(int price) {
    till = price * EDITION;
    return till;
}

EXPORT int total(int count) {
    int sum = 0;
    for (int price = 0; price < count; price++)
        sum += gross(hidden(price));
    return sum;
}
