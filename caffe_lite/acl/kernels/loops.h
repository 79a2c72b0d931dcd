// Up to eight nested loops over strided tensors, the innermost first.

#define PEEL(axis) if (index) { position.axis = index % sizes.axis; index /= sizes.axis; }

HELPER int8 position_of(int index, int8 sizes) {
    int8 position = 0;
    PEEL(s0) PEEL(s1) PEEL(s2) PEEL(s3) PEEL(s4) PEEL(s5) PEEL(s6) PEEL(s7)
    return position;
}

HELPER int offset_at(int8 position, int8 steps) {
    const int8 terms = position * steps;
    const int4 pairs = terms.lo + terms.hi;
    return pairs.x + pairs.y + pairs.z + pairs.w;
}
