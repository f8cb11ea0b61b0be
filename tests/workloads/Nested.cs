// Burns time three C# calls deep.
using System.Runtime.CompilerServices;

class Nested {
    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Inner(int total) {
        for (int turn = 0; turn < 500; turn++) total = total * 31 + (turn ^ total >> 3);
        return total;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Middle(int total) {
        for (int turn = 0; turn < 8; turn++) total = Inner(total);
        return total;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Outer(int total) => Middle(total) + 1;

    static void Main() {
        int total = 0;
        for (int turn = 0; turn < 100000; turn++) total = Outer(total);
        System.Console.WriteLine(total);
    }
}
