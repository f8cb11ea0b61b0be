/** Burns time three Java calls deep. */
public class Nested {
    static int inner(int total) {
        for (int turn = 0; turn < 200000; turn++) total = total * 31 + (turn ^ total >> 3);
        return total;
    }

    static int middle(int total) {
        for (int turn = 0; turn < 8; turn++) total = inner(total);
        return total;
    }

    static int outer(int total) {
        return middle(total) + 1;
    }

    public static void main(String[] arguments) {
        int total = 0;
        for (int turn = 0; turn < 150; turn++) total = outer(total);
        System.out.println(total);
    }
}
